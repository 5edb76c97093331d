"""What each caller is offered, worked out once for each version of the catalog and the secrets."""

from collections.abc import Callable
from functools import lru_cache, partial

from toolrelay.catalog.catalog import Catalog, CatalogFolder
from toolrelay.catalog.offer import Offer
from toolrelay.credentials.secrets import Secrets, SecretStore
from toolrelay.execution.access import is_offered

Filters = tuple[tuple[str, ...] | None, ...]

_MAX_OFFERS = 128


class Offers:
    """The latest offers, by their `only` lists. Any thread may ask."""

    def __init__(self, catalog: CatalogFolder, secrets: SecretStore) -> None:
        self._catalog, self._secrets = catalog, secrets
        self._latest: tuple[Catalog, Secrets, Callable[[Filters], Offer]] | None = None

    def get(self, filters: Filters = ()) -> Offer:
        catalog, secrets, latest = self._catalog.current, self._secrets.current, self._latest
        if not (latest and latest[0] is catalog and latest[1] is secrets):
            latest = self._latest = catalog, secrets, lru_cache(_MAX_OFFERS)(partial(_make_offer, catalog, secrets))
        return latest[2](filters)


def _make_offer(catalog: Catalog, secrets: Secrets, filters: Filters) -> Offer:
    passing = (each for name, each in catalog.active.items() if is_offered(name, each, *filters))
    return Offer(catalog, [each for each in passing if not each.unset(secrets.values)])
