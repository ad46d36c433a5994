// loader keeps the last answer to a request. Its poll repeats the request, one at a
// time and at most once in the interval, and then calls draw.
export function loader(request, interval, draw) {
  let next = 0;
  const state = {
    value: null,
    error: '',
    async poll() {
      if (Date.now() < next) return;
      next = Infinity;
      try {
        Object.assign(state, { value: await request(), error: '' });
      } catch (error) {
        state.error = error.message;
      }
      next = Date.now() + interval;
      draw();
    },
  };
  return state;
}
