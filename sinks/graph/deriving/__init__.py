"""Works out what follows from merged facts. `derive.py` lists the steps."""
