// Sends one run, does to it what its plan says, and writes down what happens. It judges nothing.
import { tool } from "@isohand/sdk";
import { pause } from "./baseline.ts";

const trials = new Map();

/** The one host tool, which hands each call to the trial that it belongs to. */
export const note = tool({
  name: "note",
  description: "Takes a note",
  input: { type: "object", properties: { id: { type: "number" }, step: { type: "number" } } },
  execute: ({ id, step }) => trials.get(id).handle(step).then(() => `noted ${id}.${step}`),
});

/** `life` has the agent, its scene, the fatal actions, and the `records` of its runs so far. */
export async function runTrial(plan, life) {
  const { agent, scene } = life;
  const record = {
    plan,
    /** What `onEvent` saw, and what the consumer did. */
    events: [],
    consumed: [],
    /** What was done to the run, in order, and whether its turn had ended by then. */
    injected: [],
    /** The steps whose tool or approval was called for, and those that were approved. */
    handled: [],
    approved: [],
    reason: new Error("The caller's reason"),
    inject(action) {
      if (!isOver) record.injected.push({ action, late: turnEnded });
    },
  };
  life.records.push(record);
  const controller = new AbortController();
  const timers = [];
  let [isOver, turnEnded] = [false, false];
  let mustThrow = false;

  const actions = {
    ...life.fatal,
    abort: () => (record.inject("abort"), run.abort()),
    signal: () => (record.inject("signal"), controller.abort(record.reason)),
    listener_throws: () => mustThrow = true,
    cut: () => (record.inject("cut"), scene.proxy.cut()),
    cut_soon: () => (record.inject("cut"), scene.proxy.plan[0] = { ...plan.cutAfter }),
  };
  const act = (action) => void (isOver || actions[action]());
  const reach = (on, at = 0) => {
    for (const fault of plan.faults) if (fault.on === on && fault.at === at) act(fault.action);
  };
  async function handle(step) {
    record.handled.push(step);
    reach("handler");
    if (plan.thinkMs) await pause(plan.thinkMs);
  }
  async function decide({ args }) {
    const step = Number(/-(\d+)\.txt$/.exec(args.path)[1]);
    await handle(step);
    const verdict = plan.script.steps[step];
    if (verdict === "throw" && !plan.manual) throw new Error("The handler broke.");
    if (verdict === "allow") record.approved.push(step);
    return verdict === "allow";
  }
  function onEvent(event) {
    record.events.push(event);
    if (event.type === "agent_end") isOver = true;
    if (event.type === "turn_end") turnEnded = true;
    if (event.type === "turn_start" && plan.script.ending === "hang") {
      timers.push(setTimeout(act, 40, "abort"));
    }
    if (event.type === "permission_request" && plan.manual) {
      // The answer is refused if the run has ended meanwhile.
      decide(event).then((allowed) => run.respond(event.requestId, allowed)).catch(() => {});
    }
    reach("event", record.events.length - 1);
    if (!mustThrow) return;
    mustThrow = false;
    record.inject("listener_throws");
    throw new Error("The listener broke.");
  }

  trials.set(plan.id, { handle });
  const began = performance.now();
  const run = agent.send(JSON.stringify(plan.script), {
    signal: controller.signal,
    timeoutMs: plan.timeoutMs,
    stopWhen: plan.stopAfter && (({ steps }) => steps.length >= plan.stopAfter),
    onPermission: plan.manual ? "manual" : decide,
    onEvent,
  });
  const consuming = consume(run, record);
  reach("send");
  for (const { on, at, action } of plan.faults) {
    if (on === "ms") timers.push(setTimeout(act, at, action));
    if (on === "tick") ticks(at).then(() => act(action));
  }

  await consuming;
  await run.wait().then((value) => record.value = value, (error) => record.thrown = error);
  record.elapsedMs = performance.now() - began;
  // It does nothing to a run that has ended, and gives the result however `wait()` settled.
  record.result = await run.abort();
  timers.forEach(clearTimeout);
  trials.delete(plan.id);
  return record;
}

async function ticks(count) {
  while (count-- > 0) await undefined;
}

async function consume(run, record) {
  const { plan: { reader, slow, leaveAt }, consumed } = record;
  if (reader === "none") return;
  for await (const event of reader === "stream" ? run.stream() : run) {
    const at = consumed.push(event) - 1;
    if (slow && at % 400 === 5) await pause(at === 5 ? 30 : 3);
    if (at !== leaveAt) continue;
    record.left = true;
    record.inject("leave");
    break;
  }
}
