"""`auto`."""


def search(counter, config, run):
    raise NotImplementedError
