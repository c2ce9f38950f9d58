"""Pages in headless Chromium. Set SHADEGATE_SCREENSHOTS to a folder to keep pictures of them."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
PATIENCE_MS = 45_000
expect.set_options(timeout=PATIENCE_MS)
# Drawing its own unseen toolbar costs Chromium most of a second for each window. This list
# replaces Playwright's, so the later lines repeat that, which keeps it from calling out.
UNUSED_FEATURES = """
    InitialWebUI PreloadTopChromeWebUI WebUIOmniboxAimPopup WebUIOmniboxPopup WebUIReloadButton
    AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync
    DestroyProfileOnBrowserClose DialMediaRouteProvider GlobalMediaControls HttpsUpgrades
    HttpsFirstBalancedModeAutoEnable LensOverlay MediaRouter NetworkTimeServiceQuerying
    OptimizationHints PaintHolding PreconnectToSearch ThirdPartyStoragePartitioning Translate"""
FLAGS = "--disable-gpu", f"--disable-features={','.join(UNUSED_FEATURES.split())}"


@contextmanager
def running_browser(*flags):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*FLAGS, *flags])


@contextmanager
def opened(browser, url):
    """Fails a test in which a script throws, the policy blocks anything, or a request leaves."""
    with browser.new_context(viewport=LAPTOP, permissions=["camera"]) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        own = url, "data:", "blob:"
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(url)
        yield page
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name).click()


def check_layout(page, name):
    """Nothing is wider than the screen. The page is left at a phone's size."""
    for device, size in {"laptop": LAPTOP, "phone": PHONE}.items():
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("SHADEGATE_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{device}.png", full_page=True)


def expect_in_view(*locators):
    for locator in locators:
        expect(locator).to_be_in_viewport(ratio=0.99)
