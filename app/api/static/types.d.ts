// The shapes that the server sends, and those that the page's modules share.

type Time = string | number;
type Severity = "info" | "warning" | "breaking";
type Side = "up" | "down";
type Name = { namespace: string; name: string };
type ColumnName = Name & { column?: string };
type Query = Record<string, string | undefined>;
type Asked = Record<string, string | number | boolean | string[] | null | undefined>;

type Pulse = {
  version: unknown[];
  now: Time;
  stored: number;
  open: number;
  breaking: number;
  warnings: string[];
  news: { total: number; breaking: number; one: [id: string, severity: Severity, dataset: string, summary: string] };
};

type Run = {
  job: Name;
  run_id: string;
  state: string;
  started_at?: Time;
  ended_at?: Time;
  error?: string;
  reason?: string;
  /** It has succeeded since an alert. */
  mended?: boolean;
  log_url?: string;
  wrote?: boolean;
  rows?: number;
};
type Change = { kind: string; column?: string; before?: string; after?: string; to?: string; muted?: boolean };
type SeenBy = { source: string; job?: Name };
type AffectedJob = Name & { owners: string[]; source_url?: string; effect?: string; reason?: string };
type Exposure = { name: string; type: string; url?: string; owners?: string[]; charts?: string[] };
/** Only the first of the jobs are listed. */
type Unseen = { total: number; jobs: (Name & { owners: string[] })[] };
type Unused = { since: Time; unseen: Unseen; datasets: Name[]; columns: ColumnName[]; limits: string[] };
type Restore = Name & { version: number; reason: string; statement: string };
type Rerun = {
  step: number;
  job: Name;
  run_id?: string;
  owners: string[];
  reason: string;
  state: string;
  task?: { dag_run_id: string };
};
type Plan = { restore: Restore[]; rerun: Rerun[]; datasets: Name[]; complete: boolean; notes: string[]; held: Name[] };
type Impact = {
  complete: boolean;
  note?: string;
  columns: ColumnName[];
  datasets: Name[];
  possibly: Name[];
  unseen?: Unseen;
  jobs: AffectedJob[];
  exposures: Exposure[];
};
type Verdict = { dataset: Name; severity: Severity; changes: Change[]; impact: Impact; muted: boolean };
type Finding = {
  id: string;
  kind: string;
  severity: Severity;
  at: Time;
  dataset: Name;
  summary: string;
  muted: boolean;
};
type Alert = Verdict & Finding & { seen_by: SeenBy; owners: string[]; incident: string };
type AlertInBrief = Finding & { jobs: number };
type IncidentHead = {
  id: string;
  status: string;
  severity: Severity;
  title: string;
  owners: string[];
  muted: boolean;
  opened_at: Time;
};
type Incident = IncidentHead & { resolved_at?: Time; actions: { kind: string; at: Time; note: string; by: string }[] };
type Mute = Name &
  Record<"subject" | "column" | "kind" | "reason" | "by", string> & { until?: Time; from_settings: boolean };
type Match = ColumnName & { kind: string; type?: string; url?: string; gone?: boolean };

/** What a dataset's panel and a job's both have. `ends` are those of its latest runs. */
type Subject = Name & { owners?: string[]; tags?: string[]; description?: string; first_seen?: number; ends: number[] };
type Column = { name: string; type?: string; dropped?: boolean; tags: Tag[] };
type Tag = { tag: string; inherited_from?: ColumnName };
type TaggedColumn = Name & { column: string; sources: string[]; path: ColumnName[]; steps: number };
type Result = { status: string; at: Time; job: Name };
type Check = { name: string; column?: string; statuses: string[]; results: number; at: Time; job: Name };
type Dataset = Subject & {
  storage?: string;
  dropped?: boolean;
  writer_owners: string[];
  columns: Column[];
  checks: Check[];
};
type SqlTable = { dataset: Name; needs: [column: string, place?: string][]; star: boolean };
type Job = Subject & {
  integration?: string;
  type?: string;
  exposures: Exposure[];
  source_url?: string;
  sql?: string;
  retired?: boolean;
  reads: Name[];
  writes: Name[];
  parents: Name[];
  children: Name[];
  understood?: { at: Time; python: boolean; text?: string; tables: SqlTable[]; problems: string[] };
};
type SchemaStep = { at: Time; changes: Change[]; seen_by: SeenBy };
type Commit = Record<`rows_${string}`, number> & {
  version: number;
  operation: string;
  committed_at: Time;
  run?: Run;
  notes: string[];
};
type Cause = { kind: string; dataset: Name; at: Time; summary: string; evidence: string };
type Due = [expected: Time, late: Time];
type Update = {
  at: Time;
  version: number | null;
  job?: Name;
  rows: number | null;
  faults: string[];
  due?: Due;
  band?: [low: number, high: number];
};

/** A part of a list. With `at_least`, counting stopped at `total`. */
type Part<T> = { name: string; offset: number; size: number; total: number; at_least?: boolean; items: T[] };

/** In a `series` of dated files, `dataset` is the newest, which stands for `file`. */
type Hop = {
  dataset?: Name;
  job?: Name;
  state?: string;
  type?: string;
  exposure?: Exposure;
  series?: string;
  file?: Name;
};
type Neighbour = Hop & { key: string };
type SideState = { handle: string; open: boolean; all: Neighbour[]; hidden: number };
type DatasetNode = Neighbour & {
  dataset: Name;
  names: Name[];
  muted: boolean;
  unasked: Side[];
  hops: Record<Side, Hop[]>;
  sides: Partial<Record<Side, SideState>>;
};
type FoldedNode = { key: string; of: string; drawn: number; total: number };
type SceneNode = DatasetNode | Neighbour | FoldedNode;
type SceneEdge = { from: string; to: string };
type Scene = { nodes: SceneNode[]; edges: SceneEdge[]; pinned: { drawn: number; total: number } };
type Trail = { datasets: Name[]; possibly: Name[]; links: [ColumnName, ColumnName][]; truncated: boolean };
/** `columns` are listed on a card, and those in `lit` stand out. */
type Look = { tone?: string; columns?: string[]; lit?: Set<string> };
type Point = { x: number; y: number };
type Size = { width: number; height: number };
type Card = Size & { element: HTMLElement; rows: string[] };

type Content = Node | string | number | false | null | undefined | Content[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>;
type ElementOf<Selector> = Selector extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : HTMLElement;
type Place = { view: string; id: string; query: Query; flip: string[]; more: string[] };
/** `shown` is called once the content is in the document. */
type View = { title?: string; content: Content; shown?: () => void };

declare function SwaggerUIBundle(options: object): void;
