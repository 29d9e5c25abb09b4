// When did this check first pass after a time, on one of these datasets or columns?
UNWIND $p.subjects AS asked
MATCH (:Dataset {id: asked[0]})<-[:COLUMN_OF*0..1]-(subject) WHERE subject.id = asked[1]
MATCH (subject)<-[:CHECKED {name: $p.name, status: 'pass'}]-(r) WHERE r._last > $p.after
RETURN min(r._last)
