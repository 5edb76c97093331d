from tests.support.strict_model import model  # noqa: F401
