"""What the tests of `spwn.Client` share."""

import pytest

from spwn import ClientError


def code_of(call, *arguments, **options):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **options)
    return caught.value.code
