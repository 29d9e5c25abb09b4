// How far along the changes topic have alerts been stored?
MATCH (w:Wakeline {id: 'alerts'}) RETURN w.offsets
