"""Code that nobody has allowed runs in a worker process, which can be killed."""

from tests.support.project import wait_until


def test_the_meta_of_a_project_that_is_not_allowed_is_read_where_it_can_be_killed(spwn):
    spwn.workflow("stuck.js", "new Array(2 ** 32 - 1).join(''); export default () => {};")
    spwn.workflow("fine.ts", 'export const meta: object = { description: "Fine" }; export default () => {};')
    fine, stuck = spwn.json("list")
    assert fine["meta"] == {"description": "Fine"} and "within 2 s" in stuck["error"]
    wait_until(lambda: not spwn.descendants())
    assert spwn.server().cpu_percent(0.3) < 50
