// Plays a game's frames by the clock, and fetches them a little ahead of it.

const FRAMES_A_SECOND = 60;
const FRAMES_A_FETCH = 30;
const SECONDS_AHEAD = 0.5;

export class Reel {
  frame = null; // The one on screen.
  step = 0; // The steps that are complete in it, or in the one that is on its way.
  length = 0;
  speed = 1;
  playing = false;

  #buffer = [];
  #filmed = 0; // The step that the buffer reaches.
  #needsStill = false;
  #seeks = 0;
  #fetching = false;
  #clock = 0; // When the frame on screen was due.
  #animating = false;

  constructor(fetchFrames, onFrame) {
    Object.assign(this, { fetchFrames, onFrame });
  }

  // How long it could play on with the steps that there are.
  secondsLeft() {
    return this.#filmed < this.length ? Infinity : this.#secondsIn(this.#buffer);
  }

  seek(step) {
    this.step = this.#filmed = Math.max(0, Math.min(step, this.length));
    this.#buffer = [];
    this.#needsStill = true;
    this.#seeks += 1;
    this.#clock = performance.now();
    this.proceed();
  }

  // The next frame need not wait for its turn.
  hurry() {
    this.#clock = -Infinity;
  }

  // Call it after a change to any field.
  proceed() {
    if (!this.#fetching) this.#fetch();
    if (this.#animating || !this.playing || this.#buffer.length === 0) return;
    this.#animating = true;
    requestAnimationFrame((now) => this.#animate(now));
  }

  #secondsIn(frames) {
    return frames.reduce((sum, frame) => sum + frame.seconds * frame.moments, 0) / this.speed;
  }

  async #fetch() {
    const low = this.#filmed < this.length && this.#secondsIn(this.#buffer) < SECONDS_AHEAD;
    if (!this.#needsStill && !(this.playing && low)) return;
    const seeks = this.#seeks;
    const query = { step: this.#filmed };
    if (!this.#needsStill) {
      const moments = this.speed / (FRAMES_A_SECOND * this.frame.seconds);
      query.every = Math.min(Math.max(1, Math.round(moments)), 1000);
      query.count = FRAMES_A_FETCH;
    }
    this.#fetching = true;
    const frames = await this.fetchFrames(query).finally(() => (this.#fetching = false));
    if (seeks === this.#seeks) {
      if (frames.length === 0) return;
      this.#filmed = frames.at(-1).step;
      this.#needsStill ? this.#show(frames[0]) : this.#buffer.push(...frames);
    }
    this.proceed();
  }

  #animate(now) {
    this.#animating = false;
    let due = null;
    while (this.playing && this.#buffer.length > 0) {
      const time = this.#clock + 1000 * this.#secondsIn([this.#buffer[0]]);
      if (time > now + 4) break;
      this.#clock = now - time > 100 ? now : time; // Time lost to a wait is not made up.
      due = this.#buffer.shift();
    }
    if (due) this.#show(due);
    this.proceed();
  }

  #show(frame) {
    this.#needsStill = false;
    this.frame = frame;
    this.step = frame.step;
    this.onFrame();
  }
}
