// Which of these jobs have completed a run that began after a time?
RETURN [job IN $p.jobs WHERE EXISTS {
  MATCH (r:Run) WHERE r._job = job AND r._last > $p.since AND r._first > $p.since AND r.state = 'COMPLETE'
}]
