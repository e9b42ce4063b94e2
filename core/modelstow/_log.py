"""The `modelstow` logger. Few calls log anything, so `logging` is imported only when one does."""


def warn(message: str, *arguments: object) -> None:
    import logging

    logging.getLogger("modelstow").warning(message, *arguments, stacklevel=2)
