import "./style/index.css";

import { render } from "preact";

import { requestHandlers } from "./state/inbox";
import { start } from "./state/server";
import { App } from "./views/App";

render(<App />, document.getElementById("console")!);
void start(requestHandlers);
