import { type Deferred, deferred, onAbort } from "../internal/async.ts";

/** How one job of a batch ended, as `Promise.allSettled` tells it, and how far the batch has come. */
export type BatchResult<Input, T> = PromiseSettledResult<T> & {
  /** What the job was given. */
  readonly input: Input;
  /** That input's place in the batch, from 0. */
  readonly index: number;
  /** How many jobs have ended, with this one. */
  readonly done: number;
  /** How many there are in all. */
  readonly total: number;
};

/** Works through `inputs`, `width` at a time. Whichever way it ends, no work outlives it. */
export async function* settleEach<Input, T>(
  inputs: readonly Input[],
  work: (input: Input, signal: AbortSignal) => Promise<T>,
  width: number,
  signal: AbortSignal | undefined,
): AsyncIterableIterator<BatchResult<Input, T>> {
  signal?.throwIfAborted();
  const total = inputs.length;
  const todo = inputs.entries();
  let finished: BatchResult<Input, T>[] = [];
  let done = 0;
  let news: Deferred<void> | undefined;

  // A signal for each lane, since runtimes warn of one that has many listeners.
  const halts = inputs.slice(0, width).map(() => new AbortController());
  const lanes = halts.map(async ({ signal }) => {
    for (const [index, input] of todo) {
      const [outcome] = await Promise.allSettled([work(input, signal)]);
      if (signal.aborted) return;
      finished.push({ ...outcome, input, index, done: ++done, total });
      news?.resolve();
    }
  });
  const stop = (): void => {
    for (const halt of halts) halt.abort();
    news?.resolve();
  };
  const release = onAbort(signal, stop);

  try {
    while (done < total || finished.length > 0) {
      if (finished.length === 0) {
        signal?.throwIfAborted();
        await (news = deferred()).promise;
      }
      const ready = finished;
      finished = [];
      yield* ready;
    }
  } finally {
    release();
    stop();
    await Promise.all(lanes);
  }
}
