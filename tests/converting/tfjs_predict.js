// Runs converted models as a page would. In Node: node tfjs_predict.js JOBS.json BACKEND, which replaces the jobs
// in the file with their results. A job with `calls` also gives the median seconds of that many calls.
async function predict(tf, model, job) {
  const decode = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer;
  const valuesOf = (x) => x.strings ?? new (x.dtype === "float32" ? Float32Array : Int32Array)(decode(x.data));
  const inputs = job.inputs.map((x) => tf.tensor(valuesOf(x), x.shape, x.dtype));
  const call = async () => {
    const result = await model.predictAsync(inputs);
    const tensors = result instanceof tf.Tensor ? [result] : Object.values(result);
    const values = await Promise.all(tensors.map((tensor) => tensor.data()));
    // JSON has no NaN or infinities, so values travel as text.
    const describe = () => tensors.map(({ shape, dtype }, at) => ({ shape, dtype, values: Array.from(values[at], String) }));
    tf.dispose(tensors);
    return describe;
  };
  const outputs = (await call())();
  const times = [];
  while (times.length < job.calls) {
    const began = performance.now();
    await call();
    times.push((performance.now() - began) / 1000);
  }
  const seconds = times.sort((a, b) => a - b)[job.calls >> 1];
  const answer = { outputs, seconds, inputKeys: model.inputNodes, outputKeys: model.outputNodes };
  model.dispose();
  return answer;
}

async function inNode([file, backend]) {
  const [fs, path, tf] = ["fs", "path", "@tensorflow/tfjs"].map(require);
  if (backend === "wasm") require("@tensorflow/tfjs-backend-wasm");
  tf.enableProdMode();
  console.warn = () => {};
  await tf.setBackend(backend);
  const fetchFunc = async (url) => new Response(fs.readFileSync(url));
  const results = {};
  for (const [name, job] of Object.entries(JSON.parse(fs.readFileSync(file, "utf8")))) {
    results[name] = await tf
      .loadGraphModel(tf.io.http(path.join(job.model, "model.json"), { fetchFunc }))
      .then((model) => predict(tf, model, job))
      .catch((error) => String(error.message ?? error));
  }
  fs.writeFileSync(file, JSON.stringify(results));
}

if (typeof window === "undefined") inNode(process.argv.slice(2));
