// Loads a model's weights several times. Prints the last load's seconds, the shapes, and the growth in MiB.
const {appendFileSync} = require('fs');
const tf = require('@tensorflow/tfjs');

async function main(url, rounds, output) {
  tf.env().set('PROD', true);
  await tf.setBackend('cpu');
  const before = process.memoryUsage().rss / 2 ** 20;
  let seconds, weights;
  for (let round = 0; round < rounds; round++) {
    tf.dispose(weights);
    const began = performance.now();
    const model = await tf.io.http(url).load();
    weights = tf.io.decodeWeights(model.weightData, model.weightSpecs);
    seconds = (performance.now() - began) / 1000;
  }
  const shapes = {};
  for (const [name, tensor] of Object.entries(weights)) {
    shapes[name] = tensor.shape;
    if (output) appendFileSync(output, tensor.dataSync());
  }
  console.log(JSON.stringify([seconds, shapes, process.resourceUsage().maxRSS / 1024 - before]));
}

main(process.argv[2], Number(process.argv[3]), process.argv[4]);
