// A Node server that prints each request's key. When its keep-alive ends, it stands still until
// a line comes on standard input, so that a test can write a request at the worst moment.
const fs = require('node:fs');
const say = (line) => fs.writeSync(1, line + '\n');

const server = require('node:http').createServer((request, response) => {
  say(request.headers['idempotency-key']);
  request.resume().on('end', () => response.end());
});
server.keepAliveTimeout = 50;
server.on('timeout', (socket) => {
  say('closing');
  if (fs.readSync(0, Buffer.alloc(1)) === 0) process.exit();
  socket.destroy();
});
server.listen(0, '127.0.0.1', () => say(server.address().port));
