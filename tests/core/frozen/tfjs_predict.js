// Usage: node tfjs_predict.js JOBS.json BACKEND. Replaces the jobs in the file with their results.
// A job with `calls` also gives the median seconds of that many calls.
const fs = require("fs");
const path = require("path");
const tf = require("@tensorflow/tfjs");

function load(file) {
  const model = JSON.parse(fs.readFileSync(file, "utf8"));
  const groups = model.weightsManifest || [];
  const shards = groups.flatMap((group) => group.paths);
  const data = Buffer.concat(shards.map((name) => fs.readFileSync(path.join(path.dirname(file), name))));
  const weightSpecs = groups.flatMap((group) => group.weights);
  return tf.loadGraphModel(tf.io.fromMemory({ ...model, weightSpecs, weightData: new Uint8Array(data).buffer }));
}

async function run(job) {
  const model = await load(job.model);
  const feed = () => Object.fromEntries(job.inputs.map((x) => [x.name, tf.tensor(x.values, x.shape, x.dtype)]));
  const outputs = [].concat(await model.executeAsync(feed(), job.outputs));
  const result = { outputs: outputs.map((tensor) => tensor.arraySync()) };
  if (job.calls) {
    for (const x of job.inputs) x.values = (x.dtype === "int32" ? Int32Array : Float32Array).from(x.values);
    const times = Array.from({ length: job.calls }, () => {
      const began = performance.now();
      tf.tidy(() => [].concat(model.execute(feed(), job.outputs)).forEach((tensor) => tensor.dataSync()));
      return (performance.now() - began) / 1000;
    });
    result.seconds = times.sort((a, b) => a - b)[job.calls >> 1];
  }
  return result;
}

async function main([file, backend]) {
  if (backend === "wasm") require("@tensorflow/tfjs-backend-wasm");
  tf.enableProdMode();
  console.warn = () => {};
  await tf.setBackend(backend);
  const results = [];
  for (const job of JSON.parse(fs.readFileSync(file, "utf8"))) results.push(await run(job));
  fs.writeFileSync(file, JSON.stringify(results));
}

main(process.argv.slice(2));
