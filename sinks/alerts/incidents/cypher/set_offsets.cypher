// Note how far along the incidents topic the graph has come.
MERGE (w:Wakeline {id: 'incidents'})
SET w.offsets = $p.offsets
