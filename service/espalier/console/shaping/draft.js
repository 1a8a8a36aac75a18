// Edits that are not yet published, and the tree that the server makes of them.

import { Problem, get, getAll, modelPath, post, versionPath } from "../kit/api.js";
import { runJob } from "../kit/jobs.js";
import { forget, keep, recalled } from "../kit/memory.js";

const nameOf = ({ model, version, digest }) => `draft/${model}/${version}/${digest}`;
// A note shapes nothing, and would lengthen an address.
const withoutNote = ({ note, ...edit }) => edit;

export class Draft {
  #version;
  #edits; // Those after the first `length` are undone, and can be redone.
  #previews; // By the number of edits, so that undoing asks nothing of the server.
  #turn = Promise.resolve();

  constructor(version, nodes) {
    const { edits = [], length = 0, description = "" } = recalled(nameOf(version)) ?? {};
    [this.#version, this.#edits, this.#previews] = [version, edits, [{ ...version, nodes }]];
    Object.assign(this, { length, description });
  }

  get edits() {
    return this.#edits.slice(0, this.length);
  }

  get canRedo() {
    return this.length < this.#edits.length;
  }

  /** The version as it stands, with its `nodes`. */
  get now() {
    return this.#previews[this.length];
  }

  /** Likewise before the last edit. */
  get before() {
    return this.#previews[this.length - 1];
  }

  /** The server's sentence for each edit. */
  get texts() {
    return this.now.edits.slice(this.#version.edits.length).map(({ text }) => text);
  }

  /** Stands after so many edits. Nothing changes if the server cannot show that tree. */
  async moveTo(length) {
    const lacking = [length, length - 1].filter((each) => each > 0 && !this.#previews[each]);
    const found = await Promise.all(lacking.map((each) => this.#tried(this.#edits.slice(0, each))));
    lacking.forEach((each, at) => (this.#previews[each] = found[at]));
    this.length = length;
    this.save();
  }

  /** Makes an edit, in place of any that were undone. One that is refused changes nothing. */
  async add(edit) {
    const edits = [...this.edits, edit];
    const tried = await this.#tried(edits);
    // A leaf that stays a leaf was not edited, and the version should not say that it was.
    const bare = edit.grow && tried.warnings.find(({ code }) => code === "nothing_grown");
    if (bare && tried.leaves === this.now.leaves)
      throw new Problem({ code: bare.code, detail: bare.message });
    this.#previews = [...this.#previews.slice(0, edits.length), tried];
    [this.#edits, this.length] = [edits, edits.length];
    this.save();
  }

  /** Whether this is what was last done, as after a double click. */
  endsWith(edit) {
    const [last, next] = [this.edits.at(-1) ?? {}, edit].map(withoutNote);
    return JSON.stringify(last) === JSON.stringify(next);
  }

  /** The node that the nth edit was made at, counting from 1. */
  nodeOf(nth) {
    return this.#edits[nth - 1].node;
  }

  /**
   * Gives null if the answer is no longer wanted. Requests take turns, so that what an arrow key
   * only passes is never asked for, and the server need not start a second job process.
   */
  candidates(node, feature, isWanted = () => true) {
    const edits = this.length ? JSON.stringify(rounds(this.edits.map(withoutNote))) : undefined;
    const path = `${versionPath(this.#version)}/nodes/${node}/candidates`;
    const answer = this.#turn.then(() => isWanted() && get(path, { feature, edits }));
    this.#turn = answer.catch(() => {});
    return answer.then((found) => (found && isWanted() ? found : null));
  }

  /** If a reload hid the end of publishing, gives the version that was made, and ends the draft. */
  async settle() {
    if (!this.length || !this.description) return null;
    const { model, version, edits } = this.#version;
    for (const each of (await getAll(modelPath(model), "versions")).versions) {
      if (each.parent !== version || each.description !== this.description) continue;
      const made = await get(versionPath({ model, version: each.version }));
      const texts = made.edits.slice(edits.length).map(({ text }) => text);
      if (JSON.stringify(texts) !== JSON.stringify(this.texts)) continue;
      this.discard();
      return made;
    }
    return null;
  }

  async publish(progress) {
    const json = { ...this.#request(this.edits), description: this.description };
    const made = (await this.settle()) ?? (await runJob("edit", { json }, progress));
    this.discard();
    return made;
  }

  discard() {
    [this.#edits, this.length, this.description] = [[], 0, ""];
    this.#previews.length = 1;
    this.save();
  }

  save() {
    const [name, { length, description }] = [nameOf(this.#version), this];
    if (this.#edits.length) keep(name, { edits: this.#edits, length, description });
    else forget(name);
  }

  #request(edits) {
    return { model: this.#version.model, version: this.#version.version, edits: rounds(edits) };
  }

  #tried(edits) {
    return post("edit", { ...this.#request(edits), publish: false });
  }
}

/** Each edit is a round of its own, since it names a node of the tree that the last one gave. */
const rounds = (edits) => edits.map((edit) => [edit]);
