"""The canonical names of the classes in the bundled datasets."""

COVID, NON_COVID, NORMAL = "COVID-19", "non-COVID", "Normal"
OTHER_INFECTION, VIRAL_PNEUMONIA = "Other infection", "Viral pneumonia"
