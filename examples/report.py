"""Hand a certificate to someone who was not there, and check it as they would.

Saves certificate.json and certificate.md in the current directory.
"""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

from skpacbayes import Certificate, PACBayesLogisticClassifier


def main() -> None:
    data = load_breast_cancer()
    model = PACBayesLogisticClassifier().fit(data.data, data.target_names[data.target])
    certificate = model.certificate_
    print(certificate.summary())
    print("\nAt a stricter level:", certificate.with_delta(0.001))

    Path("certificate.json").write_text(certificate.to_json(), encoding="utf-8")
    Path("certificate.md").write_text(certificate.to_markdown(), encoding="utf-8")

    text = Path("certificate.json").read_text(encoding="utf-8")
    received = Certificate.from_json(text)
    print("The stored figures check out:", received.verify())
    print("They are about this model:", received.verify(model))

    flattering = text.replace(f'"bound": {certificate.bound}', '"bound": 0.01')
    print("An edited copy checks out:", Certificate.from_json(flattering).verify())


if __name__ == "__main__":
    main()
