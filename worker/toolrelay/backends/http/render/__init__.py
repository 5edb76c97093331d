"""From a function's templates and a call's values to a request. Pure, with no network."""
