// drive_adapter.js HSARR SURVEY_TRACE FAULT_TRACE SLOW_TRACE: drives `hsarr debug --dap` with VS Code's own test client.
"use strict";
const assert = require("assert");
const childProcess = require("child_process");
const fs = require("fs");
const path = require("path");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const [hsarr, surveyTrace, faultTrace, slowTrace] = process.argv.slice(2);
const threadId = 1;

function marked(file, mark) {
  const source = path.join(__dirname, file);
  return { path: source, line: fs.readFileSync(source, "utf8").split("\n").findIndex(line => line.includes(`[${mark}]`)) + 1 };
}

async function withAdapter(use) {
  const adapter = childProcess.spawn(hsarr, ["debug", "--dap"], { stdio: ["pipe", "pipe", "inherit"] });
  const client = new DebugClient("", "", "hsarr");
  client.defaultTimeout = 60000;
  client.connect(adapter.stdout, adapter.stdin);
  const ask = async (command, args = {}) => (await client.send(command, { threadId, ...args })).body;
  const stopAfter = async (command, args) => (await Promise.all([client.waitForEvent("stopped"), ask(command, args)]))[0].body;
  const top = async () => (await ask("stackTrace")).stackFrames[0];
  const children = async variablesReference =>
    Object.fromEntries((await ask("variables", { variablesReference })).variables.map(one => [one.name, one]));
  const scope = async name => (await ask("scopes", { frameId: (await top()).id })).scopes.find(one => one.name === name).variablesReference;
  await use({ client, ask, stopAfter, top, children, scope });
  const exit = new Promise(resolve => adapter.on("exit", resolve));
  await ask("disconnect");
  assert.strictEqual(await exit, 0);
}

async function stepsAndLooks({ client, ask, stopAfter, top, children, scope }) {
  await client.hitBreakpoint({ trace: surveyTrace }, marked("variables.hip", "exchange"));
  await stopAfter("next");
  await stopAfter("next");
  assert.strictEqual((await top()).line, marked("variables.hip", "call").line);
  await stopAfter("stepIn");
  assert.deepStrictEqual((await ask("stackTrace")).stackFrames.map(frame => frame.name), ["sum_below", "survey"]);
  await stopAfter("stepOut");
  await stopAfter("stepBack");
  await stopAfter("stepBack");
  assert.strictEqual((await top()).line, marked("variables.hip", "call_inlined").line);

  const pc = (await top()).instructionPointerReference;
  const { instructions } = await ask("disassemble", { memoryReference: pc, instructionOffset: -1, instructionCount: 3 });
  assert.strictEqual(instructions[1].address, pc);
  await stopAfter("stepIn", { granularity: "instruction" });
  assert.strictEqual((await top()).instructionPointerReference, instructions[2].address);
  await stopAfter("stepBack", { granularity: "instruction" });
  assert.strictEqual((await top()).instructionPointerReference, pc);

  await stopAfter("evaluate", { expression: "thread 9", context: "repl" });
  const locals = await children(await scope("Locals"));
  assert.strictEqual(locals.total.value, "1118");
  assert.strictEqual((await children(locals.point.variablesReference)).weight.value, "10.5");
  assert.strictEqual((await ask("evaluate", { expression: "job.table[index]", context: "hover" })).result, "1009");
  const memory = await ask("readMemory", { memoryReference: locals.staged.memoryReference, offset: 504, count: 4096 });
  assert.deepStrictEqual([...new Int32Array(new Uint8Array(Buffer.from(memory.data, "base64")).buffer)], [1126, 1127]);
  assert.strictEqual(memory.unreadableBytes, 4088);

  await ask("setBreakpoints", { source: marked("variables.hip", "exchange"), breakpoints: [] });
  const { dataId } = await ask("dataBreakpointInfo", { variablesReference: locals.staged.variablesReference, name: "[70]" });
  const [watch] = (await ask("setDataBreakpoints", { breakpoints: [{ dataId }] })).breakpoints;
  const stop = await stopAfter("reverseContinue");
  assert.deepStrictEqual([stop.reason, stop.hitBreakpointIds], ["data breakpoint", [watch.id]]);
  assert.match((await ask("threads")).threads[0].name, /workgroup 0, thread 70$/);
  assert.strictEqual((await top()).line, marked("variables.hip", "stage").line);
  await assert.rejects(ask("variables", { variablesReference: 999 }), /earlier stop/);
}

async function stopsAtAFault({ client, ask, stopAfter, top }) {
  await client.initializeRequest();
  const early = await ask("setFunctionBreakpoints", { breakpoints: [{ name: "mirror", condition: "threadIdx.x == 200" }] });
  assert.strictEqual(early.breakpoints[0].verified, false);
  const [changed] = await Promise.all([client.waitForEvent("breakpoint"), ask("launch", { trace: faultTrace })]);
  assert.strictEqual(changed.body.breakpoint.verified, true);
  assert.strictEqual((await stopAfter("configurationDone")).reason, "breakpoint");
  assert.strictEqual((await stopAfter("continue")).reason, "exception");
  assert.strictEqual((await top()).line, marked("chains.hip", "scatter").line);
  assert.match((await ask("exceptionInfo")).description, /faulted writing/);
  assert.match((await ask("evaluate", { expression: "why", context: "repl" })).result, /the host writes 268435456/);
}

async function pauses({ client, ask, stopAfter }) {
  await client.initializeRequest();
  await ask("launch", { trace: slowTrace });
  const loop = marked("chains.hip", "churn");
  await ask("setBreakpoints", { source: loop, breakpoints: [{ line: loop.line, condition: "rounds + threadIdx.x == 1" }] });
  await ask("configurationDone");
  assert.strictEqual((await stopAfter("pause")).reason, "pause");
}

(async () => {
  for (const use of [stepsAndLooks, stopsAtAFault, pauses]) await withAdapter(use);
  console.log("PASS adapter");
  process.exit(0);
})().catch(error => {
  console.error(error);
  process.exit(1);
});
