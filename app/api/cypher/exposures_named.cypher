// Which exposures have all these words in their names or types?
MATCH (e:Exposure) WHERE all(word IN $p.words WHERE toLower(e.name + ' ' + coalesce(e.type, '')) CONTAINS word)
WITH DISTINCT e.name AS name, e.type AS type, e.url AS url ORDER BY size(name), name, url
RETURN collect({name: name, type: type, url: url})
