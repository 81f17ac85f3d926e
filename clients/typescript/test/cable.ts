import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

import type { World } from "./world.js";

/** A TCP relay to a server, which a test can break. */
export class Cable {
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer((socket) => this.#relay(socket));
  #isCut = false;

  private constructor(private readonly target: number) {}

  static async to(port: number, world: World): Promise<Cable> {
    const cable = new Cable(port);
    await once(cable.#server.listen(0, "127.0.0.1"), "listening");
    world.defer(() => {
      cable.cut();
      cable.#server.close();
    });
    return cable;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  cut(): void {
    this.#isCut = true;
    this.#sockets.forEach((socket) => socket.destroy());
  }

  mend(): void {
    this.#isCut = false;
  }

  /** Its present connections stay open, and carry nothing more. */
  stall(): void {
    this.#sockets.forEach((socket) => socket.unpipe());
  }

  #relay(client: Socket): void {
    if (this.#isCut) return void client.destroy();
    const server = connect(this.target, "127.0.0.1");
    for (const socket of [client, server]) {
      this.#sockets.add(socket.setNoDelay().on("error", () => {}));
    }
    client.pipe(server).pipe(client);
  }
}
