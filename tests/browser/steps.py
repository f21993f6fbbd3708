"""What a user does in the console, for the tests to repeat."""

import re
from decimal import ROUND_HALF_UP, Decimal

from playwright.sync_api import expect

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 640}
_DROP = """(element, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
  element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def control(page, label):
    return page.get_by_label(label, exact=True)


def toast(page):
    return page.locator("#toast")


def choose(page, label, content, name):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": content})


def drop(element, **tables):
    element.evaluate(_DROP, {f"{name}.csv": table.decode() for name, table in tables.items()})


def enter(page, values):
    """Types or selects each value, by its control's label, and opens the fold that it is in."""
    for label, value in values.items():
        each = control(page, label)
        tag = each.evaluate("e => (e.closest('details')?.setAttribute('open', ''), e.tagName)")
        each.select_option(value) if tag == "SELECT" else each.fill(value)


def expect_values(page, values):
    for label, value in values.items():
        expect(control(page, label)).to_have_value(value)


def unfold_training(page):
    page.get_by_text("how the training went").click()


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()


def submit(page, verb, version):
    """Starts a training, and waits for the report on the version that it makes."""
    button(page, verb).click()
    expect(card(page, "Score")).to_be_visible()
    expect(control(page, "Version")).to_have_value(str(version))


def refusals(page):
    """Takes the failed requests out of the page's faults, and gives their statuses."""
    found = [re.search(r"status of (\d+)", str(fault)) for fault in page.faults]
    page.faults[:] = [fault for fault, match in zip(page.faults, found, strict=True) if not match]
    return [int(match[1]) for match in found if match]


def percent(share):
    """As a browser writes it. Python would round 86.25% down, to the even digit."""
    return f"{(Decimal(repr(share)) * 100).quantize(Decimal('0.1'), ROUND_HALF_UP)}%"
