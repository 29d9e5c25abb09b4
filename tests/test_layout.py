import re
import subprocess
import sys

from tests.support import ROOT


def test_importing_wakeline_loads_nothing_heavy():
    program = "import sys, wakeline; print({'neo4j', 'confluent_kafka', 'msgspec', 'click'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_role_loads_no_data_frame_library_and_leaves_them_importable():
    program = "import sys; from wakeline.cli import cli; cli.get_command(None, 'run')"
    program += "; print(sorted({'neo4j', 'numpy', 'pandas', 'pyarrow'} & set(sys.modules))); import pandas"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['neo4j']\n"


def test_every_link_between_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    f"{page.name}: {anchor}"
                )


def test_every_statement_that_is_named_exists():
    for folder in ("app", "queries", "sinks", "tests"):
        for file in (ROOT / folder).rglob("*.py"):
            for package, name in re.findall(r'cypher\(\s*"([\w/]+)/(\w+)"', file.read_text()):
                assert any((root / package / f"cypher/{name}.cypher").exists() for root in (ROOT, ROOT / "app")), name
