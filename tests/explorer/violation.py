class ViolationError(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise ViolationError(message)
