//! Well-known models, computed from their architectures.
//!
//! Only matrix products and convolutions count as compute, and a backward pass takes twice its forward pass.

use ringtune_core::{DataType, Parallelism, Size};

use crate::Tensor;

ringtune_core::named_enum! {
    /// A well-known model.
    pub enum Preset as "preset" {
        /// ResNet-50 on images of 224 x 224.
        ResNet50,
        /// BERT-large on 512 tokens.
        BertLarge,
        /// GPT-2, of 124 million parameters, on 1024 tokens.
        Gpt2,
        /// Llama 2, of 7 billion parameters, on 4096 tokens.
        Llama7B,
    }
}

/// The figures that turn an architecture into sizes and compute times.
#[derive(Clone, Copy)]
pub(crate) struct StepScale {
    pub(crate) batch: u64,
    pub(crate) gigaflops: u64,
    pub(crate) ranks: u64,
    pub(crate) datatype: DataType,
}

impl StepScale {
    fn tensor(self, elements: u64, forward_flops: u64) -> Tensor {
        let micros = forward_flops as f64 / self.gigaflops as f64 / 1e3;
        Tensor {
            bytes: Size(elements * self.datatype.bytes() as u64),
            forward_micros: micros.round() as u32,
            backward_micros: (2.0 * micros).round() as u32,
        }
    }
}

/// A parameter's elements, and the operations that one sample's forward pass spends on it.
type Parameter = (u64, u64);

struct Transformer {
    blocks: usize,
    hidden: u64,
    inner: u64,
    tokens: u64,
    vocabulary: u64,
}

impl Preset {
    pub(crate) const fn default_batch(self) -> u32 {
        match self {
            Self::ResNet50 => 256,
            Self::BertLarge | Self::Gpt2 => 16,
            Self::Llama7B => 2,
        }
    }

    const fn transformer(self) -> Option<Transformer> {
        let (blocks, hidden, inner, tokens, vocabulary) = match self {
            Self::ResNet50 => return None,
            Self::BertLarge => (24, 1024, 4096, 512, 30_522),
            Self::Gpt2 => (12, 768, 3072, 1024, 50_257),
            Self::Llama7B => (32, 4096, 11_008, 4096, 32_000),
        };
        Some(Transformer { blocks, hidden, inner, tokens, vocabulary })
    }

    pub(crate) fn tensors(self, parallelism: Parallelism, scale: StepScale) -> Vec<Tensor> {
        let Some(model) = self.transformer().filter(|_| !parallelism.has_buckets()) else {
            let tensor = |(elements, flops): Parameter| scale.tensor(elements, flops * scale.batch);
            return self.parameters().into_iter().map(tensor).collect();
        };
        let flops = |parameters: Vec<Parameter>| parameters.iter().map(|(_, flops)| flops).sum::<u64>();
        let [attention, feed_forward] = self.block(&model).map(|half| flops(half) * scale.batch);
        let sample = model.tokens * model.hidden;
        match parallelism {
            Parallelism::Pipeline => {
                vec![scale.tensor(sample, flops(self.parameters()) / scale.ranks); scale.batch as usize]
            }
            // Each token goes to two experts, each as large as the dense layer.
            Parallelism::Expert => {
                vec![scale.tensor(2 * sample * scale.batch, attention + 2 * feed_forward); model.blocks]
            }
            _ => [attention, feed_forward]
                .map(|half| scale.tensor(sample * scale.batch, half / scale.ranks))
                .repeat(model.blocks),
        }
    }

    /// In the order of the forward pass.
    fn parameters(self) -> Vec<Parameter> {
        let Some(model) = self.transformer() else {
            return resnet50();
        };
        let Transformer { hidden, tokens, vocabulary, .. } = model;
        let (vector, words, positions) = ((hidden, 0), (vocabulary * hidden, 0), (tokens * hidden, 0));
        let head_flops = 2 * tokens * hidden * vocabulary;
        let (before, after) = match self {
            Self::BertLarge => {
                (vec![words, positions, (2 * hidden, 0), vector, vector], vec![(hidden * hidden, 0), vector])
            }
            // Its head is its embedding, whose gradient is therefore the last to be ready.
            Self::Gpt2 => (vec![words, positions], vec![vector, (hidden, head_flops)]),
            _ => (vec![words], vec![vector, (vocabulary * hidden, head_flops)]),
        };
        [before, self.block(&model).concat().repeat(model.blocks), after].concat()
    }

    /// The attention and the feed-forward half of a block.
    fn block(self, &Transformer { hidden, inner, tokens, .. }: &Transformer) -> [Vec<Parameter>; 2] {
        let matrix = |inputs: u64, outputs: u64| (inputs * outputs, 2 * tokens * inputs * outputs);
        let (square, vector) = (matrix(hidden, hidden), (hidden, 0));
        // The scores and their weighted sum have no parameter, so they count with the next one.
        let projection = (square.0, square.1 + 4 * tokens * tokens * hidden);
        let (up, down) = (matrix(hidden, inner), matrix(inner, hidden));
        match self {
            Self::BertLarge => [
                vec![square, vector, square, vector, square, vector, projection, vector, vector, vector],
                vec![up, (inner, 0), down, vector, vector, vector],
            ],
            Self::Gpt2 => [
                vec![vector, vector, matrix(hidden, 3 * hidden), (3 * hidden, 0), projection, vector],
                vec![vector, vector, up, (inner, 0), down, vector],
            ],
            _ => [vec![vector, square, square, square, projection], vec![vector, up, up, down]],
        }
    }
}

fn resnet50() -> Vec<Parameter> {
    let mut parameters = Vec::new();
    // Each is followed by a batch norm's scale and shift. `side` is that of its output.
    let mut convolve = |inputs: u64, outputs: u64, kernel: u64, side: u64| {
        let weights = inputs * outputs * kernel * kernel;
        parameters.extend([(weights, 2 * weights * side * side), (outputs, 0), (outputs, 0)]);
    };
    convolve(3, 64, 7, 112);
    let (mut inputs, mut input_side) = (64, 56);
    for (width, blocks, side) in [(64, 3, 56), (128, 4, 28), (256, 6, 14), (512, 3, 7)] {
        for block in 0..blocks {
            convolve(inputs, width, 1, input_side);
            convolve(width, width, 3, side);
            convolve(width, 4 * width, 1, side);
            if block == 0 {
                convolve(inputs, 4 * width, 1, side);
            }
            (inputs, input_side) = (4 * width, side);
        }
    }
    parameters.extend([(2048 * 1000, 2 * 2048 * 1000), (1000, 0)]);
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_presets_have_their_models_tensors_and_parameters() {
        let counts = Preset::ALL.iter().map(|preset| {
            let parameters = preset.parameters();
            (parameters.len(), parameters.iter().map(|(elements, _)| elements).sum::<u64>())
        });
        let known = [(161, 25_557_032), (391, 335_141_888), (148, 124_439_808), (291, 6_738_415_616)];
        assert_eq!(counts.collect::<Vec<_>>(), known);
    }

    #[test]
    fn resnet_has_its_known_4_09_thousand_million_multiplications() {
        let flops: u64 = resnet50().iter().map(|(_, flops)| flops).sum();
        assert_eq!((flops as f64 / 2e7).round(), 409.0);
    }

    #[test]
    fn ranks_share_a_layer_or_the_model_and_send_its_activations() {
        let scale = StepScale { batch: 4, gigaflops: 1000, ranks: 2, datatype: DataType::Bf16 };
        let of = |parallelism| {
            let tensors = Preset::Gpt2.tensors(parallelism, scale);
            let millis = tensors.iter().map(|one| one.forward_micros).sum::<u32>() / 1000;
            (tensors.len(), tensors[0].bytes, millis)
        };
        assert_eq!(of(Parallelism::Data), (148, Size(50_257 * 768 * 2), 1166));
        assert_eq!(of(Parallelism::Pipeline), (4, Size(3 << 19), 583));
        assert_eq!(of(Parallelism::Tensor), (24, Size(6 << 20), 425));
        assert_eq!(of(Parallelism::Expert), (12, Size(12 << 20), 1314));
    }
}
