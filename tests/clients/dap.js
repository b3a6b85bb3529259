// dap.js ACCTRACE LOG: VS Code's test client, driven by lines of JSON. LOG gets what the adapter sends.
const fs = require('fs');
const readline = require('readline');
const { DebugClient } = require('@vscode/debugadapter-testsupport');

const [binary, log] = process.argv.slice(2);
const client = new DebugClient(binary, 'dap', 'acctrace');
const print = (message) => console.log(JSON.stringify(message));

async function main() {
  await client.start();
  const adapter = client._adapterProcess;
  adapter.stdout.on('data', (bytes) => fs.appendFileSync(log, bytes));
  adapter.on('close', (status) => print({ event: 'adapter_exit', body: { status } }));
  for (const event of ['initialized', 'stopped', 'continued', 'breakpoint', 'output', 'exited', 'terminated']) {
    client.on(event, ({ body }) => print({ event, body }));
  }
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { command, args } = JSON.parse(line);
    if (command === 'vanish') {
      adapter.stdin.end();
      continue;
    }
    client.customRequest(command, args).then(
      ({ body }) => print({ response: command, body }),
      ({ message }) => print({ response: command, error: message }),
    );
  }
  adapter.stdin.end();
}

main();
