import type { Page } from "playwright-core";

import { lineWith, type World } from "./world";

const LOOKS = [
  { look: "light", colorScheme: "light", width: 1360, height: 820 },
  { look: "dark", colorScheme: "dark", width: 1360, height: 820 },
  { look: "phone", colorScheme: "light", width: 390, height: 800 },
] as const;

/** Stops at each view of `rookery demo --ui`, in each look. */
export async function* tour(world: World): AsyncGenerator<{ page: Page; name: string }> {
  const page = await world.browser();
  await page.goto(await lineWith(world.start("rookery", ["demo", "--ui", "--no-browser"]).stderr, "#ticket="));
  const visit = (name: string | RegExp) => page.getByRole("link", { name }).first().click();
  const see = (text: string) => page.getByRole("main").getByText(text).first().waitFor();
  const stops: Record<string, () => Promise<void>> = {
    board: () => visit("Board").then(() => see("Tag the first release")),
    thread: async () => {
      await page
        .getByRole("main")
        .getByRole("link", { name: /^Explain this project/ })
        .click();
      await see("Done in");
    },
    inbox: () => visit("Inbox").then(() => see("Where does the sign go?")),
    comparisons: () => visit("Compare").then(() => see("Completed")),
    comparison: () => visit(/^Receipts show/).then(() => see("lib/price.sh")),
    setup: async () => {
      await visit("Compare");
      await visit("New comparison");
      await see("Add a variant");
    },
    system: () => visit("System").then(() => see("Log writer")),
  };
  for (const { look, colorScheme, width, height } of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height });
    for (const [stop, reach] of Object.entries(stops)) {
      await reach();
      yield { page, name: `${stop}-${look}` };
    }
  }
}
