import re
import subprocess
import sys

import pytest

from tests.support import ROOT

MAY_IMPORT = {
    "schemas": "",
    "common": "",
    "producers": "schemas common",
    "stream_app": "schemas common",
    "queries": "schemas common",
    "sinks": "schemas common queries",
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_each_package_imports_only_those_below_it(package):
    source = "\n".join(file.read_text() for file in (ROOT / package).rglob("*.py"))
    assert set(re.findall(r"^\s*(?:from|import) wakeline\.(\w+)", source, re.MULTILINE)) <= {
        package,
        *MAY_IMPORT[package].split(),
    }


def test_importing_wakeline_loads_nothing_heavy():
    program = "import sys, wakeline; print({'neo4j', 'confluent_kafka', 'msgspec', 'click'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_every_link_between_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    f"{page.name}: {anchor}"
                )
