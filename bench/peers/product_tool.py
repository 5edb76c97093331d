"""The Python function that toolrelay and Taskiq both run. It does no I/O, so all that is timed is theirs."""

from typing import Annotated, Any, Literal

from pydantic import Field

from toolrelay import function


@function(name="createProduct")
async def create_product(
    shelf: Literal["books", "toys"],
    name: Annotated[str, Field(alias="productName")],
    price: Annotated[float, Field(ge=0.01)],
    notify: bool | None = None,
    tags: list[str] | None = None,
) -> dict[str, Any]:
    """Add a product to the catalog."""
    query = "" if notify is None else f"?notify={str(notify).lower()}"
    metadata = {} if tags is None else {"metadata": {"tags": tags}}
    return {"target": f"/v1/{shelf}/products{query}", "product": {"name": name, "price": price, **metadata}}
