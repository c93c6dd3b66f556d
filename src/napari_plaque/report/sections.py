def section_files(case):
    return []


def describe_sections(case, pictures):
    return None
