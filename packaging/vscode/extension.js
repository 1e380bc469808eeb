"use strict";
const vscode = require("vscode");

// The adapter looks for sources in its working folder.
exports.activate = context => {
  const createDebugAdapterDescriptor = session =>
    new vscode.DebugAdapterExecutable(vscode.workspace.getConfiguration("hsarr").get("path"), ["debug", "--dap"], {
      cwd: session.workspaceFolder?.uri.fsPath,
    });
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("hsarr", { createDebugAdapterDescriptor }));
};
