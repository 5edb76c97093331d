import pytest

from tests.support import function, parameter
from tests.support.catalog import write_functions
from tests.support.strict_model import model  # noqa: F401
from toolrelay import Client


@pytest.fixture
def shop_functions(api):
    number, amount = parameter("id", "integer", required=True), parameter("amount", "number", required=True)
    api.on("/products/7", {"id": 7, "name": "Teapot"})
    return [
        function("getProduct", api.url + "/products/{{id}}", number),
        function("order", api.url + "/orders", number, method="POST", body={"id": "{{id}}"}),
        function("refund", api.url + "/refunds", amount, method="POST", body={"amount": "{{amount}}"}, approval=True),
    ]


@pytest.fixture
def shop_folder(tmp_path, shop_functions):
    return write_functions(tmp_path / "functions", shop_functions)


@pytest.fixture
async def shop(shop_folder):
    async with Client.embedded(shop_folder, reload=False) as client:
        yield client
