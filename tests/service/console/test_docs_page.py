"""The operations on /docs run as they stand, from the top of the page down."""

from playwright.sync_api import expect

_FIRST = 10  # Swagger UI is slow. Another test sends every example in this order, over HTTP.

# Opens an operation and executes each of its examples. It runs within the page, since Swagger UI
# is slow to lay out, and the driver would wait for that at every click.
_EXECUTE = """async (block, bodies) => {
  const until = async (find) => {
    for (let tries = 0; !find(); tries++) {
      if (tries > 3000) throw new Error(`${block.id} never had ${find}`);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    return find();
  };
  const part = (selector) => until(() => block.querySelector(selector));
  const name = block.id.split("-").at(-1);
  const heading = await part(".opblock-summary-control");
  heading.click();
  await part(".responses-table"); // The button comes first, and fails until this is there.
  if (bodies.includes(name)) await until(() => block.querySelector(".body-param__text")?.value);
  const required = [...block.querySelectorAll("tr:has(.required) :is(input, select)")];
  await until(() => required.every((each) => each.value));
  const choice = block.querySelector(".opblock-section-request-body .examples-select select");
  const statuses = [];
  for (let at = 0; at < (choice?.length ?? 1); at++) {
    if (at) {
      const body = (await part(".body-param__text")).value;
      (await part("button.btn-clear")).click();
      await until(() => !block.querySelector(".live-responses-table"));
      choice.selectedIndex = at;
      choice.dispatchEvent(new Event("change", { bubbles: true }));
      await until(() => block.querySelector(".body-param__text").value !== body);
    }
    await new Promise((resolve) => requestIdleCallback(resolve)); // The boxes reach its state.
    (await part("button.execute")).click();
    const status = await part(".live-responses-table tbody .response-col_status");
    statuses.push(parseInt(status.textContent));
  }
  heading.click();
  return [name, Math.max(...statuses)];
}"""


def test_the_operations_run_in_the_pages_order(console, own_server):
    console.page.goto(f"{own_server.url}/docs")
    paths = own_server.http.get("/openapi.json").json()["paths"]
    operations = [each for methods in paths.values() for each in methods.values()]
    bodies = [each["operationId"] for each in operations if "requestBody" in each]
    expect(console(".opblock")).to_have_count(len(operations))
    console.page.add_style_tag(content=".opblock-body { display: none }")
    blocks = console(".opblock").all()[:_FIRST]
    statuses = dict(block.evaluate(_EXECUTE, bodies) for block in blocks)
    assert len(statuses) == _FIRST
    assert {name: status for name, status in statuses.items() if status > 299} == {}
