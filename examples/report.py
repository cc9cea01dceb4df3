"""Hand a certificate to someone who was not there, and check it as they would.

Saves certificate.json and certificate.html in the current directory.
"""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

from skpacbayes import PACBayesLogisticClassifier, read_certificate


def main() -> None:
    data = load_breast_cancer()
    model = PACBayesLogisticClassifier().fit(data.data, data.target_names[data.target])
    certificate = model.certificate_
    print(certificate.summary())
    print("\nAt a stricter level:", certificate.with_delta(0.001))

    Path("certificate.json").write_text(certificate.to_json())
    Path("certificate.html").write_text(certificate.to_page("Biopsy model"))

    received = read_certificate("certificate.json")
    print("The stored figures check out:", received.verify())
    print("They are about this model:", received.verify(model))

    flattering = certificate.to_json().replace(f'"bound": {certificate.bound}', '"bound": 0.01')
    print("An edited copy checks out:", read_certificate(flattering).verify())


if __name__ == "__main__":
    main()
