/** Enough for months of use, in a few megabytes. A session that is forgotten belongs to nobody. */
const CAPACITY = 100_000;

/** Who began each stored conversation and handoff that has passed through this bridge. */
export class Owners {
  readonly #owned = new Set<string>();

  claim(user: string, id: unknown): void {
    if (typeof id !== "string") return;
    this.#owned.add(JSON.stringify([user, id]));
    if (this.#owned.size > CAPACITY) this.#owned.delete(this.#owned.values().next().value!);
  }

  owns(user: string, id: unknown): boolean {
    return typeof id === "string" && this.#owned.has(JSON.stringify([user, id]));
  }
}
