// Stock TF.js on the other side. Usage: tfjs_io.js weights URL... | predict URL | post URL
const tf = require('@tensorflow/tfjs');

const hex = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString('hex');

async function describe(tensors) {
  const described = {};
  for (const [name, tensor] of Object.entries(tensors)) {
    const bytes = tensor.dtype === 'string' ? (await tensor.bytes()).map(hex) : hex(await tensor.data());
    described[name] = {dtype: tensor.dtype, shape: tensor.shape, bytes};
  }
  return described;
}

const predict = (model) => Array.from(model.predict(tf.tensor([[1, 2, 3]])).dataSync());

const commands = {
  async weights(...urls) {
    const models = await Promise.all(urls.map((url) => tf.io.http(url).load()));
    return Promise.all(models.map((m) => describe(tf.io.decodeWeights(m.weightData, m.weightSpecs))));
  },

  async predict(url) {
    return predict(await tf.loadLayersModel(url));
  },

  async post(url) {
    const model = tf.sequential({layers: [tf.layers.dense({units: 2, inputShape: [3], biasInitializer: 'ones'})]});
    await model.save(`${url}/layers`);
    const tensors = {
      flag: tf.tensor([true]),
      words: tf.tensor(['é', new Uint8Array([255, 0]), ''], [3], 'string'),
      z: tf.complex([1.5], [-2]),
      ids: tf.tensor([[1, -2]], [1, 2], 'int32'),
    };
    const {data, specs} = await tf.io.encodeWeights(tensors);
    await tf.io.http(`${url}/kinds`).save({modelTopology: {}, weightSpecs: specs, weightData: data});
    const layers = await describe(Object.fromEntries(model.weights.map((w) => [w.originalName, w.read()])));
    return {layers, kinds: await describe(tensors), prediction: predict(model)};
  },
};

tf.env().set('PROD', true);
commands[process.argv[2]](...process.argv.slice(3)).then((result) => console.log(JSON.stringify(result)));
