import os

import pytest

from tests.browser.driver import CHROMIUM, Visitor, launch, serve


@pytest.fixture(scope="session")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with launch() as launched:
        yield launched


@pytest.fixture(scope="session")
def address(browser, tmp_path_factory):
    with serve(env={"POLICYLAB_CACHE": str(tmp_path_factory.mktemp("cache"))}) as (address, _):
        yield address


@pytest.fixture
def visit(browser, address):
    """Makes visitors, and checks afterwards that none of them contacted another host."""
    visitors = []

    def new_visitor(**options):
        visitors.append(Visitor(browser, address, **options))
        return visitors[-1]

    yield new_visitor
    for visitor in visitors:
        visitor.context.close()
    assert all(visitor.hosts <= {"127.0.0.1", None} for visitor in visitors)


@pytest.fixture
def visitor(visit):
    return visit()
