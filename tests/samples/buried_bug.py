"""A training script. Three lines near its end give NaN on torch 2.3.1, for a row that is masked throughout."""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
FEATURES = 12
CLASSES = 3


class Classifier(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.first = nn.Linear(FEATURES, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.drop = nn.Dropout(0.1)
        self.last = nn.Linear(hidden, CLASSES)

    def forward(self, rows):
        hidden = F.gelu(self.first(rows))
        return self.last(self.drop(self.norm(hidden)))


def make_data(count):
    rows = torch.randn(count, FEATURES)
    labels = (rows[:, 0] > 0).long() + (rows[:, 1] > 1).long()
    return TensorDataset(rows, labels)


def accuracy(model, loader):
    right = total = 0
    with torch.no_grad():
        for rows, labels in loader:
            right += int((model(rows).argmax(1) == labels).sum())
            total += len(labels)
    return right / total


def statistics(values):
    mean = sum(values) / len(values)
    spread = math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))
    return mean, spread


train_loader = DataLoader(make_data(96), batch_size=16, shuffle=True)
test_loader = DataLoader(make_data(32), batch_size=16)
model = Classifier(24)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)
history = []
query = torch.ones(1, 1, 2, 4)

for epoch in range(3):
    model.train()
    for rows, labels in train_loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(rows), labels)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        history.append(loss.item())
    scheduler.step()
    model.eval()
    print(f"epoch {epoch}: accuracy {accuracy(model, test_loader):.2f}")

visible = torch.tensor([[True, True], [False, False]])
mean, spread = statistics(history)
print(f"loss {mean:.3f} +- {spread:.3f}")
attended = F.scaled_dot_product_attention(query, query, query, attn_mask=visible)
weights = torch.cat([parameter.flatten() for parameter in model.parameters()])
print("largest weight", weights.abs().max().item())
assert not attended.isnan().any(), "attention gave NaN"
torch.save(model.state_dict(), "classifier.pt")
