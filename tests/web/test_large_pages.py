"""Lists that outgrow a screen, and a page that waits. The answers are made up."""

from playwright.sync_api import expect

from support.browser import check_layout, opened, press, running_browser


def door(number):
    is_well = number != 29
    link = "online" if is_well else "offline"
    standing = {"link": link, "summary": link, "needs_attention": not is_well, "problems": []}
    return {"name": f"door{number}", "roster": "current", "state": None} | standing


def test_a_troubled_door_comes_first_and_the_paper_has_everyone(doorless):
    when = "2027-01-04T08:00:00Z"
    entry = {"pseudonym": "0", "first": when, "last": when, "doors": ["front"]}
    people = [entry | {"name": f"Person {number}"} for number in range(60)]
    report, waiting = {"total": 60, "unheard_doors": [], "panel_doors": []}, []

    def came_in(route):
        limit = int(route.request.url.partition("limit=")[2])
        route.fulfill(json=report | {"people": people[:limit]})

    with running_browser() as browser, opened(browser, doorless.url) as page:
        cookies = doorless.admin.cookies.items()
        page.context.add_cookies([{"name": x, "value": y, "url": doorless.url} for x, y in cookies])
        page.route("**/api/doors?*", lambda route: waiting.append(route))
        page.route("**/api/reports/came-in?*", came_in)
        page.goto(doorless.url)
        expect(page.get_by_text("60 people came in today")).to_be_visible()
        expect(page.get_by_text("Loading…")).to_have_count(1)
        check_layout(page, "site-waiting")
        page.route("**/api/doors?*", lambda x: x.fulfill(json={"doors": [*map(door, range(30))]}))
        waiting[0].abort()
        page.reload()
        expect(page.get_by_role("article").first).to_contain_text("door29")
        press(page, "Next")
        expect(page.locator(".pager")).to_contain_text("13 to 24 of 30")

        page.goto(f"{doorless.url}#reports/came-in")
        expect(page.locator("tbody tr")).to_have_count(50)
        page.evaluate("window.print = () => {}, null")
        press(page, "Print")
        page.emulate_media(media="print")
        expect(page.locator("tbody tr:visible")).to_have_count(60)
