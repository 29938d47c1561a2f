"""Follow training in TensorBoard. Needs `pip install tensorboard`.

python examples/tensorboard_callback.py runs/first && tensorboard --logdir runs
"""

import sys

from torch.utils.tensorboard import SummaryWriter

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.training.events import Notice, Progressed, Validated


def main(folder):
    with SummaryWriter(folder) as writer:

        def record(event):
            match event:
                case Progressed():
                    writer.add_scalar(f"{event.model}/train_loss", event.loss, event.step)
                case Validated():
                    writer.add_scalar(f"{event.model}/valid_auc", event.valid_auc, event.step)
                    writer.add_scalar(f"{event.model}/valid_logloss", event.valid_logloss, event.step)
                case Notice():
                    writer.add_text("notices", event.text)

        model = clickwise.train(synthetic_log(5_000), model="deepfm", callbacks=[record])
    print(f"Validation AUC {model.summary['metrics']['valid']['auc']:.4f}. The curves are in {folder}.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/clickwise")
