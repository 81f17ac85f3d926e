// Pictures of every view of `rookery demo --ui`: light, dark and on a phone. `npm run screenshots -- FOLDER`

import { join } from "node:path";

import { tour } from "./tour";
import { World } from "./world";

const world = await World.open();
try {
  for await (const { page, name } of tour(world))
    await page.screenshot({ path: join(process.argv[2] ?? ".", `${name}.png`) });
} finally {
  await world.close();
}
