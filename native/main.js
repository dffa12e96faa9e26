// Unpacks the release's static binary and runs it as the action. The binary reads the inputs and
// writes the outputs itself, through the environment that it inherits.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import { gunzipSync } from "node:zlib";

import { fail, FOLDER_PREFIX, jobFolder, PID_FILE, PROGRAM } from "./runner.js";

/** The archives' names for the systems that Node.js names. */
const SYSTEMS = new Map([
  ["linux-x64", "linux-amd64"],
  ["linux-arm64", "linux-arm64"],
]);

/** @returns {string} the path of this system's archive */
function findArchive() {
  const system = `${process.platform}-${process.arch}`;
  if (!SYSTEMS.has(system)) {
    throw new Error(
      `${PROGRAM} has binaries for Linux on x86-64 and arm64, and this runner is ${system}. ` +
        "Change the job's `runs-on`: it need not match the system that your pipelines build on.",
    );
  }
  const archive = fileURLToPath(new URL(`../dist/${PROGRAM}-${SYSTEMS.get(system)}.tar.gz`, import.meta.url));
  if (!existsSync(archive)) {
    throw new Error(
      `This commit of ${PROGRAM} is not a release, so it holds no binary. ` +
        "After `native@`, name a release tag such as v1, or the commit that such a tag points to.",
    );
  }
  return archive;
}

/**
 * A job's container may have no `tar`, so dist/release makes the binary the archive's first member.
 * The layout: https://www.gnu.org/software/tar/manual/html_node/Standard.html
 * @param {string} archive
 * @returns {Uint8Array}
 */
function firstMember(archive) {
  const tar = gunzipSync(readFileSync(archive));
  const size = Number.parseInt(tar.toString("ascii", 124, 136), 8);
  return tar.subarray(512, 512 + size);
}

/**
 * @param {string} archive
 * @param {string} folder
 * @returns {Promise<number>} the binary's exit status
 */
async function run(archive, folder) {
  const binary = join(folder, PROGRAM);
  /** @type {import("node:child_process").ChildProcess | undefined} */
  let child;
  // The runner signals only this process. Listening starts first, so that no signal orphans the binary.
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) {
    process.on(signal, () => child?.kill(signal));
  }
  try {
    writeFileSync(binary, firstMember(archive), { mode: 0o755 });
    child = spawn(binary, ["action"], { stdio: "inherit" });
    await once(child, "spawn");
  } catch (cause) {
    throw new Error(
      `${archive} could not be unpacked and started in ${folder}: ${cause}. ` +
        "The runner's temporary folder must be writable, and not mounted `noexec`.",
      { cause },
    );
  }
  writeFileSync(join(folder, PID_FILE), String(child.pid));
  const [status, signal] = await once(child, "exit");
  if (signal) {
    throw new Error(`${PROGRAM} was ended by ${signal}. Re-run the job to pick up its runs.`);
  }
  return status;
}

try {
  const archive = findArchive();
  const folder = mkdtempSync(join(jobFolder(), FOLDER_PREFIX));
  process.exitCode = await run(archive, folder).finally(() => rmSync(folder, { recursive: true }));
} catch (error) {
  fail(error);
}
