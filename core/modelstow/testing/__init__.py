"""Contract suites for pytest. Subclass one as `Test...` and give it a `url` fixture.

```python
class TestKv(modelstow.testing.StoreContract):
    @pytest.fixture
    def url(self):
        return f"kv://{uuid.uuid4().hex}"
```
"""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in ("_handler", "_samples", "_store")))

from ._handler import IOHandlerContract  # noqa: E402
from ._store import StoreContract  # noqa: E402

__all__ = ["IOHandlerContract", "StoreContract"]
