"""A page of Lagline's, open in a browser."""

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait
from support import lagline
from views import browser


class Page:
    def __init__(self, driver, run, words=None):
        """`words` make the page, if it is not the report of the run."""
        self.driver, self.file = driver, run.with_suffix(".html")
        lagline(*(words or ["report", run]), "--html", self.file)
        browser.load(driver, self.file)

    def one(self, selector):
        element = self.driver.find_element("css selector", selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def column(self, title, heading):
        """Of the first rows of the table with that title."""
        script = """const [title, heading] = arguments;
            const table = [...document.querySelectorAll(".table")].find(
                (each) => each.querySelector("h3").textContent.startsWith(title));
            const at = [...table.querySelectorAll("th")].findIndex((e) => e.textContent == heading);
            return [...table.querySelector("tbody").rows].map((row) => row.cells[at].textContent)"""
        return self.driver.execute_script(script, title, heading)

    def unfold(self, key):
        """Opens the table that has all of one list of the JSON."""
        self.driver.find_element("xpath", f"//summary[code = '{key}']").send_keys(Keys.ENTER)
        WebDriverWait(self.driver, 30).until(lambda _: key in self.texts("details h3"))

    def click(self, within, label):
        buttons = self.one(within).find_elements("xpath", f".//button[. = '{label}']")
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", buttons[0])
        buttons[0].click()

    def point_at(self, across, down):
        """Moves the pointer to shares of the heat map's plot."""
        canvas = self.one("#heat")
        x = 29 + (across - 0.5) * (canvas.size["width"] - 86)
        y = -7 + (down - 0.5) * (canvas.size["height"] - 34)
        return ActionChains(self.driver, 0).move_to_element_with_offset(canvas, x, y)

    def pixels(self):
        return self.driver.execute_script("return arguments[0].toDataURL()", self.one("#heat"))
