// Which jobs write these datasets or, where a dataset's second value is true, have ever written it?
UNWIND $p.datasets AS dataset
MATCH (:Dataset {id: dataset[0]})<-[e:WRITES]-(j:Job) WHERE e.current OR dataset[1]
RETURN collect([dataset[0], j.id])
