// For `node --import`. server-everything listens on every interface, and has no option for that.
// With this, it takes a free port on loopback, and prints the address that it got.
import { Server } from "node:net";

const listen = Server.prototype.listen;

Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(JSON.stringify(this.address())));
};
