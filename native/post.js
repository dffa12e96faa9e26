// Stops a binary that outlived its step, so that it cancels its runs and ends its gate.
//
// When a job with a `container` is cancelled, the runner signals only `docker exec` or its Kubernetes
// hook, and neither passes that on. This step runs in the same container before it is removed.
// https://github.com/actions/runner/blob/258d6c8/src/Runner.Worker/Handlers/StepHost.cs

import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { fail, FOLDER_PREFIX, jobFolder, PID_FILE, PROGRAM } from "./runner.js";

/** The binary ends within seven seconds of a signal. */
const PATIENCE_MS = 20_000;

/**
 * @param {string} folder
 * @returns {number | undefined} the process id of the folder's binary, if it is running
 */
function runningFrom(folder) {
  try {
    const pid = Number(readFileSync(join(folder, PID_FILE), "ascii"));
    // The id may have passed to another program.
    return readlinkSync(`/proc/${pid}/exe`) === join(folder, PROGRAM) ? pid : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} folder
 * @returns {Promise<void>}
 */
async function stop(folder) {
  const pid = runningFrom(folder);
  if (pid === undefined) {
    return;
  }
  process.stdout.write(`${PROGRAM} outlived its step. Telling it to stop.\n`);
  process.kill(pid, "SIGINT");
  const deadline = Date.now() + PATIENCE_MS;
  while (runningFrom(folder) !== undefined) {
    if (Date.now() > deadline) {
      throw new Error(`${PROGRAM} did not stop. A re-run or a sweep will pick up its gate.`);
    }
    await sleep(50);
  }
}

try {
  const parent = jobFolder();
  const names = readdirSync(parent).filter((name) => name.startsWith(FOLDER_PREFIX));
  await Promise.all(names.map((name) => stop(join(parent, name))));
} catch (error) {
  fail(error);
}
