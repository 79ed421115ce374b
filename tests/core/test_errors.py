"""What becomes of an exception that nothing has translated."""

import errno
import os

import pytest

from spwn.core.errors import SpwnError


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
@pytest.mark.parametrize(("file", "named"), [("/home/a.json", "/home/a.json"), (None, "a file")])
def test_a_full_disk_is_said_to_be_one_and_is_no_fault_of_spwns(caplog, number, file, named):
    error = SpwnError.of(OSError(number, os.strerror(number), file))
    assert (error.code, error.message) == (
        "store",
        f"cannot write {named}: {os.strerror(number)}; free some disk space",
    )
    assert not caplog.records


def test_any_other_failure_is_internal_and_has_its_traceback_logged(caplog):
    assert SpwnError.of(OSError(errno.EBADF, "Bad file descriptor")).code == "internal"
    assert [record.exc_info[0] for record in caplog.records] == [OSError]
