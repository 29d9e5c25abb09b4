// Breaks a long, thin drawing into rows, as text is broken into lines. In one row it would be too small to see whole.

const LONG = 4000;
const THIN = 12; // times as long as it is high
const PITCH = 256; // from one rank of ordinary cards to the next
const GAP = 50;
const MARGIN = 90; // for the wide cards at a row's ends

/** `placed` moves a point to its row, and `between` gives the height of the gap after a row or before it. @param {Size} whole */
export function wrap({ width, height }) {
  const isWrapped = width > LONG && width > THIN * height;
  const [step, margin] = [height + GAP, isWrapped ? MARGIN : 0];
  const length = isWrapped ? PITCH * Math.ceil(Math.sqrt(width * step) / PITCH) : Math.max(1, width);
  const rows = Math.max(1, Math.ceil(width / length));
  /** @type {<T extends Point>(point: T) => T & {row: number}} */
  const placed = (point) => {
    const row = Math.min(rows - 1, Math.floor(point.x / length));
    return { ...point, row, x: point.x - row * length + margin, y: point.y + row * step };
  };
  /** @type {(row: number, way: number) => number} */
  const between = (row, way) => (row + Number(way > 0)) * step - GAP / 2;
  return { size: { width: length + 2 * margin, height: rows * step - GAP }, placed, between };
}
