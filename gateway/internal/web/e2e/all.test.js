// All tests run in one process, which builds the gateway and starts the browser once.

import "./access.js";
import "./approvals.js";
import "./chat.js";
import "./history.js";
import "./looks.js";
import "./recovery.js";
