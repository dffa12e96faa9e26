// What the main step and the post step share.

import { realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import process from "node:process";

export const PROGRAM = "dispatch-azure-ci";

/** Each step unpacks the binary into a folder of its own, whose name starts with this. */
export const FOLDER_PREFIX = `${PROGRAM}-`;

/** The file in that folder that holds the binary's process id. */
export const PID_FILE = "pid";

/**
 * The job's temporary folder, spelled as /proc spells it. The runner empties it between jobs.
 * @returns {string}
 */
export function jobFolder() {
  return realpathSync(process.env.RUNNER_TEMP || tmpdir());
}

/**
 * Fails the step with the status that the binary gives when it cannot do its job.
 * @param {unknown} error
 * @returns {void}
 */
export function fail(error) {
  const message = error instanceof Error ? error.message : String(error);
  process.stdout.write(`::error::${message.replace(/[%\r\n]/g, encodeURIComponent)}\n`);
  process.exitCode = 2;
}
