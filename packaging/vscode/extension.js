"use strict";
const { spawnSync } = require("child_process");
const vscode = require("vscode");

function createDebugAdapterDescriptor(session) {
  const program = vscode.workspace.getConfiguration("hsarr").get("path");
  // VS Code ends the session without a word if the program is missing.
  if (spawnSync(program, ["--version"]).error)
    throw new Error(`Cannot run "${program}". Set "hsarr.path" in the settings to the hsarr program.`);
  // The adapter looks for sources in its working folder.
  return new vscode.DebugAdapterExecutable(program, ["debug", "--dap"], { cwd: session.workspaceFolder?.uri.fsPath });
}

exports.activate = context =>
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("hsarr", { createDebugAdapterDescriptor }));
